PYTHON ?= python3
NODES ?= 3
BIN := .venv/bin
AVX2 := NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma,+bmi,+popcnt FAISS_SIMD_LEVEL=AVX2
BENCHMARKS := whole_search catalogue indexing first_minute install start_up duplicates serving watching page

.PHONY: setup demo test bench cluster cluster-stop bench-cluster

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

bench: setup
	$(BIN)/python benchmarks/scan.py $(DATA)
	if grep -qs avx512 /proc/cpuinfo; then $(AVX2) $(BIN)/python benchmarks/scan.py; fi
	$(BIN)/python benchmarks/hundred_million.py
	for name in $(if $(DATA),$(BENCHMARKS)); do \
		$(BIN)/python benchmarks/$$name.py $(DATA) || exit; done

cluster: setup
	$(BIN)/python scripts/cluster.py start --nodes $(NODES)

cluster-stop: setup
	$(BIN)/python scripts/cluster.py stop

bench-cluster: cluster
	for name in on_cluster failover; do \
		PYTHONPATH=scripts $(BIN)/python benchmarks/$$name.py $(DATA) || exit; done
