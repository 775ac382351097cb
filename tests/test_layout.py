"""The shape of the project."""

import pytest
from studies import ROOT

from crossfake.core.code import AT_START, files_used
from crossfake.study.pipeline import detector_names, families, read_stages

ORDER = "core jobs video datasets faces splits detectors training starter evaluation report predict study cli".split()  # noqa: SIM905


def test_every_module_has_a_part():
    assert {path.split("/")[1] for path in AT_START if path.startswith("crossfake/")} == {*ORDER, "__init__.py"}


@pytest.mark.parametrize("part", ORDER)
def test_a_part_imports_only_from_the_parts_before_it(part):
    later = tuple(f"crossfake/{name}/" for name in ORDER[ORDER.index(part) + 1 :])
    modules = [path.removesuffix(".py").replace("/", ".") for path in AT_START if path.startswith(f"crossfake/{part}/")]
    assert [path for path in files_used(AT_START, modules) if path.startswith(later)] == []


def test_each_stage_depends_on_its_own_fingerprint_and_on_no_other_code():
    stages = read_stages(ROOT)
    assert stages.pop("fingerprint")["deps"] == ["crossfake", "stages"]
    assert {*families(AT_START)} - {*stages} == {
        "hash_inputs",
        "import_scores",
        "pool",
        "score_any",
        "sweep_any",
        "train_any",
    }  # those of own/
    for name, stage in stages.items():
        code = [dep for dep in stage["deps"] if dep.startswith(("data/code", "crossfake", "stages"))]
        assert [dep for dep in code if not dep.endswith(".safetensors")] == [
            f"data/code/{name.replace('baseline', 'any')}"
        ]
    assert len((ROOT / "dvc.yaml").read_text().splitlines()) <= 260


def test_only_its_own_file_and_the_studys_published_table_name_a_detector():
    for name in detector_names(AT_START):
        naming = {path for path, content in AT_START.items() if f'"{name}"'.encode() in content}
        assert naming - {"crossfake/report/published.py"} == {f"crossfake/detectors/{name}.py"}
