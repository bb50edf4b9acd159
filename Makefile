PYTHON ?= python3
NODES ?= 3
# One more than CI has cores, since tests often wait for a server, a browser or the cluster.
WORKERS ?= 3
BIN := .venv/bin
DENO := DENO_NO_UPDATE_CHECK=1 $(BIN)/deno
PAGE := src/hxman/server/static examples/storefront
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest
IN_PARALLEL = --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder
AVX2 := NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma,+bmi,+popcnt FAISS_SIMD_LEVEL=AVX2

.PHONY: setup demo lint test test-quick test-lowest test-lowest-full race bench cluster cluster-stop bench-cluster

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hxman needs Python 3.11 or newer; name one with PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python examples/demo.py $(if $(PHOTOS),--photos "$(PHOTOS)")

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(DENO) lint --quiet $(PAGE)
	$(DENO) check --quiet $(PAGE)

test: lint
	$(PYTEST) $(IN_PARALLEL) --durations=15

test-quick: WORKERS = 2
test-quick: setup
	$(PYTEST) $(IN_PARALLEL) -m "not slow"

test-lowest: setup
	$(PYTEST) tests/install/lowest_versions.py -k "not full_install"

test-lowest-full: setup
	$(PYTEST) tests/install/lowest_versions.py

race: setup
	$(BIN)/pip install --quiet lancedb openvino nncf
	$(BIN)/python -m benchmarks.speed.race $(DATA) --figure docs/figures/race.svg

bench: setup
	$(BIN)/python -m benchmarks.speed.scan $(DATA)
	if grep -qs avx512 /proc/cpuinfo; then $(AVX2) $(BIN)/python -m benchmarks.speed.scan; fi
	$(BIN)/python -m benchmarks.speed.hundred_million
ifdef DATA
	$(BIN)/python -m benchmarks.speed.million $(DATA)
	$(BIN)/python -m benchmarks.speed.indexing $(DATA)
	$(BIN)/python -m benchmarks.speed.first_minute $(DATA)
	$(BIN)/python -m benchmarks.speed.install $(DATA)
	$(BIN)/python -m benchmarks.speed.sentence_model $(DATA)
	$(BIN)/python -m benchmarks.speed.serving $(DATA) indexing
	$(BIN)/python -m benchmarks.speed.watching $(DATA)
	$(BIN)/python -m benchmarks.speed.page $(DATA)
endif

cluster: setup
	$(BIN)/python scripts/cluster.py start --nodes $(NODES)

cluster-stop: setup
	$(BIN)/python scripts/cluster.py stop

bench-cluster: cluster
	$(BIN)/python -m benchmarks.speed.on_cluster $(DATA)
	$(BIN)/python -m benchmarks.speed.failover $(DATA)
