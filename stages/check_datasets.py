"""Check the datasets, pools and models before anything runs. DVC itself could only say that some file is missing."""

from crossfake import starter
from crossfake.core.errors import UserError
from crossfake.core.settings import suggest
from crossfake.datasets.settings import DatasetSettings, check_name
from crossfake.study import paths
from crossfake.study.aliases import protect_aliases
from crossfake.study.models import check_members, check_trained_on, matrix_rows
from crossfake.study.own import check_pipelines
from crossfake.study.params import check_train_on
from crossfake.study.pipeline import read_stages
from crossfake.study.roots import find_folder, get_workspace
from stages.runner import dataset_root, read_params, read_value, run


def main() -> None:
    protect_aliases(get_workspace())
    test_only = {}
    for name in read_value("datasets"):
        test_only[name] = read_params(f"datasets.{check_name(str(name))}", DatasetSettings).test_only
        if name in read_value("linked"):
            find_folder(name, str(read_value(f"linked.{name}")))
        elif name not in read_value("demo"):
            dataset_root(name)

    train_on, own, pools = map(read_value, ("train_on", "models", "pools"))
    check_train_on(train_on)
    for pool, members in pools.items():
        check_members(pool, members, read_value("datasets"))
        test_only[pool] = False
    for model, entry in own.items():
        check_trained_on(model, entry.get("trained_on"), list(test_only))
    check_pipelines({"train_on": train_on, "models": own, "pools": pools})
    models = [stage.removeprefix("train_") for stage in read_stages() if stage.startswith("train_")]
    for model, names in train_on.items():
        if model not in models:
            raise UserError(f"train_on.{model} is not a model. {suggest(model, models)}")
        if names and model not in own and not paths.fingerprint(f"train_{model}").is_file():
            raise UserError(
                f'train_on.{model} needs crossfake/detectors/{model}.py, with `name = "{model}"` in its class.'
            )
        for name in map(str, names):
            if name not in test_only:
                raise UserError(
                    f"train_on.{model} names {name}, which is not under `datasets`. Add it with "
                    f"`crossfake add {name} PATH`, or choose from: {', '.join(test_only)}."
                )
            if test_only[name]:
                raise UserError(f"train_on.{model} names {name}, which is test-only. Remove it, or its `test_only`.")
    starter.check_baselines(read_value("baselines"))
    if not matrix_rows(train_on, read_value("baselines"), own):
        raise UserError("No model has a dataset to train on. Add one with `crossfake add NAME PATH`, or edit train_on.")


if __name__ == "__main__":
    run(main)
