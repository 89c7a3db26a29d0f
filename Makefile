# Every target sets up what it needs in .venv, given Python 3.10 or later and a C compiler.
PYTHON ?= python3
VENV ?= .venv
INSTALL ?= --editable .
BIN = $(abspath $(VENV))/bin

.PHONY: demo test lint benchmark validate sanitize release-check clean

demo: $(VENV)/.package
	mkdir -p demo
	"$(BIN)/dmsel" fit --table data/simulated/table.biom --metadata data/simulated/metadata.tsv --formula . \
		--output demo/simulated.h5
	"$(BIN)/dmsel" select demo/simulated.h5 --output demo/simulated.tsv
	"$(BIN)/dmsel" summarize demo/simulated.h5 --output demo/simulated.html
	"$(BIN)/dmsel" fit-outcome --table data/rat/table.biom --metadata data/rat/metadata.tsv \
		--taxonomy data/rat/taxonomy.tsv --outcome butyric --output demo/rat.h5
	"$(BIN)/dmsel" select demo/rat.h5 --output demo/rat.tsv
	"$(BIN)/dmsel" summarize demo/rat.h5 --output demo/rat.html
	@echo "Open demo/simulated.html and demo/rat.html in a browser."

# From inside tests/, so that the installed package is the one under test.
test: $(VENV)/.extra-test
	cd tests && "$(BIN)/pytest" --numprocesses auto -m "not slow" $(PYTEST_ARGS)

lint: $(VENV)/.extra-dev
	"$(BIN)/ruff" check . .ci
	"$(BIN)/ruff" format --check . .ci
	PATH="$(BIN):$$PATH" cython-lint _ext/*.pyx _ext/*.pxd _ext/*.pxi
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

# For example VALIDATE_ARGS="rat --models bracod"; see docs/validation.md.
validate: $(VENV)/.extra-validation
	"$(BIN)/python" benchmarks/validation $(VALIDATE_ARGS)

# The portable build has its own copy of the sources, so that it shares no object file with the default one.
benchmark: $(VENV)/.extra-dask
	rm -rf build/portable build/portable-source && mkdir -p build/portable-source
	cp -R _ext q2_dmsel LICENSE README.md pyproject.toml setup.py build/portable-source
	CFLAGS=-DDMSEL_PORTABLE "$(BIN)/python" -m pip install --quiet --no-deps --target build/portable build/portable-source/
	"$(BIN)/python" -m benchmarks --portable build/portable $(BENCHMARK_ARGS)

sanitize:
	PYTHON="$(PYTHON)" bash .ci/sanitize

release-check:
	bash .ci/release-check

clean:
	rm -rf .venv build demo dist *.egg-info q2_dmsel/_kernels/*.so

$(VENV)/.package: pyproject.toml setup.py $(wildcard _ext/*)
	$(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet $(INSTALL)
	touch $@

# pip takes the extra from the copy just installed, and compiles nothing again.
$(VENV)/.extra-%: $(VENV)/.package
	"$(BIN)/python" -m pip install --quiet "q2-dmsel[$*]"
	touch $@
