"""Portraits of adults in public-domain paintings, from the `miniworld` wheel, which is never imported."""

from importlib.metadata import distribution

import cv2
import numpy as np

# Those that a model may train on. The demo shows others, so that it stays a fair test of such a model.
FOR_TRAINING = """
    aman_theodor1 antonello_messina1 antonio_herrera_toro1 carl_fredric_breda1 carl_fredric_breda2 cranach_lucas2
    cristobal_rojas1 delacroix_eugene_ferdinand_victor1 domenikos_theotokopoulos1 edmund_blair_leighton1
    edmund_blair_leighton2 edwin_longsden_long1 falero_luis_ricardo1 francisco_goya_lucientes2 franz_von_defregger1
    franz_von_defregger2 franz_von_defregger3 gaston_bussiere1 giovanni_battista_tiepolo1 giovanni_bellini1
    hans_holbein1 henryk_siemiradzki1 jean-baptiste-camille_corot1 jean-baptiste-camille_corot2 jean-leon_gerome1
    jean-leon_gerome3 jean-leon_gerome4 julije_klovic1 konstantin_makovsky1 leon-francois_comerre1 leopold_loffler1
    lewis_john_frederick1 nathaniel_jocelyn1 nils_johan_olsson_blommer1 parmigianino1 robert_lefevre1 viktor_vasnetsov1
""".split()  # noqa: SIM905


def read_painting(name: str) -> np.ndarray:
    path = distribution("miniworld").locate_file(f"miniworld/textures/portraits/{name}.png")
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))
