"""Write the fingerprint of each stage's code. A stage depends on that file, and not on the code itself."""

from pathlib import Path

from crossfake.core.code import AT_START, read_code
from crossfake.core.errors import UserError, errors_in_one_line
from crossfake.core.files import write_whole
from crossfake.study import paths
from crossfake.study.cache import remove_damaged
from crossfake.study.pipeline import families, family_fingerprint, read_locked_stages


def main() -> None:
    remove_damaged(read_locked_stages(Path()), reads=[], writes=[str(paths.fingerprint(""))])
    for family in families(AT_START):
        write_whole(paths.fingerprint(family), family_fingerprint(AT_START, family) + "\n")
    if read_code() != AT_START:
        raise UserError("The code changed while its fingerprints were taken. Run `dvc repro` again.")


if __name__ == "__main__":
    with errors_in_one_line():
        main()
