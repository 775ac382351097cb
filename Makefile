VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
# Without a GPU, PyTorch's CPU build saves about 5 GB. For a new .venv, `make GPU=yes` takes the CUDA build.
GPU ?= $(shell command -v nvidia-smi)
CPU_BUILDS ?= https://download.pytorch.org/whl/cpu
# `dvc` starts each stage as `python`, which must be the one in .venv.
RUN = PATH="$(CURDIR)/.venv/bin:$$PATH"
INSTALL = .venv/bin/python -m pip install --quiet --no-deps
COMPILE = uv pip compile pyproject.toml --quiet --universal --python-version $(VERSION) --no-annotate \
	--custom-compile-command "make requirements"
READY = .venv/installed
TOOLS = .venv/tools-installed

.PHONY: repro test lint check-repro bench starter requirements

repro: $(READY)
	@$(RUN) python -m stages.fingerprint
	@$(RUN) python -m stages.check_datasets
	$(RUN) dvc repro
	@$(RUN) crossfake matrix

test: $(TOOLS)
	$(RUN) OMP_NUM_THREADS=1 pytest -n 2 --dist worksteal

lint: $(TOOLS)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

check-repro: $(READY)
	$(RUN) crossfake check

# For example: make bench ARGS="--videos ~/celebdf --only decode facenet"
bench: $(TOOLS)
	$(RUN) pip install --quiet --no-deps facenet-pytorch==2.6.0  # its pins would downgrade PyTorch
	$(RUN) python -m benchmarks $(ARGS)

# The starter model. It needs only the paintings and CLIP's weights.
starter: $(READY)
	$(RUN) python -m crossfake.starter.build

# Keeps the pins that pyproject.toml still allows. Delete a line of requirements.txt to upgrade it.
requirements: $(TOOLS)
	$(RUN) $(COMPILE) --extra cluster --output-file requirements.txt
	$(RUN) $(COMPILE) --all-extras --constraint requirements.txt --output-file requirements-dev.txt \
		$$(sed -nE 's/^([a-z0-9-]+)==.*/--no-emit-package \1/p' requirements.txt)

$(READY): requirements.txt pyproject.toml .python-version
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	@.venv/bin/python -V | grep -qF ' $(VERSION).' || { echo 'The pins are for Python $(VERSION). Remove .venv, and run make with that Python.'; exit 1; }
	if [ -z "$(filter-out no,$(GPU))" ] && [ "$$(uname)" = Linux ] && $(INSTALL) --retries 0 --index-url $(CPU_BUILDS) \
		$$(sed -nE 's/^(torch(vision)?==[^ ]+).*/\1+cpu/p' requirements.txt) 2>/dev/null; \
	then grep -vE '^(torch|triton|nvidia-|cuda-)' requirements.txt; else cat requirements.txt; fi > .venv/pins.txt
	$(INSTALL) --requirement .venv/pins.txt
	$(INSTALL) --editable .
	touch $@

# The tests' and linters' libraries, of which TensorFlow is the largest.
$(TOOLS): $(READY) requirements-dev.txt
	$(INSTALL) --requirement requirements-dev.txt
	touch $@
