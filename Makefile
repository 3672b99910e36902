PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
MODEL := quickstart-model

OLDEST_TORCH := 2.9.0
BASELINE := 1dead44
# With WHEELS=DIRECTORY, `gpu` installs only from that directory, and also uses PYTHON's packages.
GPU_VENV := $(if $(WHEELS),.venv-offline,$(VENV))

.PHONY: env quickstart test test-slow test-paper-size test-oldest-torch wheels gpu lint

env: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Use Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --constraint constraints.txt --editable '.[dev]'
	touch $@

quickstart: env
	$(BIN)/pssp-opt run quickstart
	$(BIN)/pssp-opt export quickstart --out $(MODEL) --force
	$(BIN)/pssp-opt evaluate $(MODEL) sample:test

# Without bytecode files, every new interpreter would compile the package again.
test test-slow: export PYTHONDONTWRITEBYTECODE :=

test: env
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# More processes than cores, since most of these tests wait for timeouts.
test-slow: env
	$(BIN)/pytest --numprocesses 4 --dist worksteal -m slow

test-paper-size: env
	$(BIN)/pytest -m paper_size

.venv-oldest/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	sed 's/^torch==.*/torch==$(OLDEST_TORCH)/' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/constraints.txt --editable '.[test]'
	touch $@

test-oldest-torch: .venv-oldest/.installed
	$(<D)/bin/pytest --numprocesses 2 tests/models tests/cache tests/training tests/gpu

wheels: env
	$(BIN)/pip download --quiet --constraint constraints.txt --dest wheels '.[test]' setuptools
	$(BIN)/hf download facebook/esm2_t6_8M_UR50D --cache-dir wheels/hub \
		--include '*.json' --include '*.txt' --include '*.safetensors'

.venv-offline/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(PYTHON) -c 'import site; print(*site.getsitepackages(), sep="\n")' \
		> "$$($(@D)/bin/python -c 'import site; print(site.getsitepackages()[0])')/base-packages.pth"
	$(@D)/bin/pip install --quiet --no-index --find-links '$(WHEELS)' --editable '.[test]'
	touch $@

# The release that `gpu DATA=FILE` compares with. It holds the package alone, for PYTHONPATH.
.venv-baseline: | $(GPU_VENV)/.installed
	source=$$(mktemp -d) && git archive $(BASELINE) | tar -x -C "$$source" && \
		$(GPU_VENV)/bin/pip install --quiet $(if $(WHEELS),--no-index --find-links '$(WHEELS)') \
		--no-deps --target $@ "$$source" && rm -r "$$source"

gpu: $(GPU_VENV)/.installed $(if $(DATA),.venv-baseline)
	$(if $(WHEELS),HF_HUB_OFFLINE=1 HF_HUB_CACHE='$(abspath $(WHEELS))/hub') \
		$(GPU_VENV)/bin/python -m benchmarks.gpu $(if $(DATA),--data '$(DATA)') $(PARTS)

lint: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
