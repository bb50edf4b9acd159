PYTHON ?= python3
NODES ?= 3
BIN := .venv/bin
AVX2 := NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma,+bmi,+popcnt FAISS_SIMD_LEVEL=AVX2

.PHONY: setup demo test test-lowest test-lowest-full bench cluster cluster-stop bench-cluster

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hxman needs Python 3.11 or newer; name one with PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python examples/demo.py $(if $(PHOTOS),--photos "$(PHOTOS)")

test: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-lowest: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/install/lowest_versions.py -k "not full_install"

test-lowest-full: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/install/lowest_versions.py

bench: setup
	$(BIN)/python -m benchmarks.speed.scan $(DATA)
	if grep -qs avx512 /proc/cpuinfo; then $(AVX2) $(BIN)/python -m benchmarks.speed.scan; fi
	$(BIN)/python -m benchmarks.speed.hundred_million
ifdef DATA
	$(BIN)/python -m benchmarks.speed.million $(DATA) vectors catalogue
	$(BIN)/python -m benchmarks.quality.duplicates $(DATA)
	$(BIN)/python -m benchmarks.speed.indexing $(DATA)
	$(BIN)/python -m benchmarks.speed.first_minute $(DATA)
	$(BIN)/python -m benchmarks.speed.install $(DATA)
	$(BIN)/python -m benchmarks.speed.start_up $(DATA)
	$(BIN)/python -m benchmarks.speed.serving $(DATA)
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
