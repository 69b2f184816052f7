# A target that needs .venv creates it. `make help` lists the targets.

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# test-colab needs Python 3.13: on the PATH, or given as COLAB_BASE=path/to/python
COLAB_BASE ?= 3.13
COLAB := .venv-colab

.PHONY: book test help lab serve slides pdf students stamp address weights lint clean
.PHONY: test-browser test-gpu test-full test-colab test-install

book: $(READY) ## Run the notebooks and write _build/html. Takes SCALE=full, PAGES="06 07", REUSE=1
	rm -rf _build/html
	$(if $(SCALE),SSCCD_SCALE="$(SCALE)") SSCCD_PAGES="$(PAGES)" SSCCD_REUSE="$(REUSE)" \
	    $(BIN)/jupyter-book build . -W -n --keep-going --all

test: $(READY) ## Run the tests that need neither a browser nor a new environment
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile \
	    --no-loadscope-reorder

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-13s %s\n", $$1, $$2 }' Makefile

lab: $(READY) ## Open the notebooks in JupyterLab
	$(BIN)/jupyter-lab book

serve: $(READY) ## Serve the built site at http://127.0.0.1:8000
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory _build/html

slides: book ## Write a deck for each chapter, and their index, to _build/slides
	$(BIN)/python book/_tools/slides.py

pdf: book ## Write _build/book.pdf; needs Chromium or Chrome
	$(BIN)/python book/_tools/pdf.py

students: $(READY) ## Write the notebooks without solutions to _build/students
	$(BIN)/python book/_tools/students.py

stamp: ## Rewrite each notebook's set-up cell and folding, and drop its outputs
	$(PYTHON) book/_tools/stamp.py

address: ## Set the repository's address everywhere, from the git remote or URL=... Takes SITE=...
	$(PYTHON) book/_tools/stamp.py --repository "$(URL)" --site "$(SITE)"

weights: $(READY) ## Download the weights that the notebooks need
	$(BIN)/python book/_tools/weights.py

lint: $(READY) ## Check style, types, and that imports point one way and form no circle
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/circles.py ssccd_utils

test-browser: $(READY) ## Test the site that `make book` wrote, and JupyterLab, in Chromium
	$(BIN)/python -m pytest -q -m browser tests/book

test-gpu: $(READY) ## Run the chapters on the GPU, or on a simulated one. Takes GPU=mps, PAGES="06 07"
	$(BIN)/python tests/chapters/run_chapters.py $(PAGES) --gpu $(or $(GPU),cuda)

test-full: $(READY) ## Run the chapters' full scale on few pictures, and test that it would fit Colab
	$(BIN)/python -m pytest -q -m full tests/chapters

test-colab: $(READY) $(COLAB)/.installed ## Run the notebooks under Colab's versions. Takes PAGES="06 07"
	COLAB_PYTHON="$(abspath $(COLAB))/bin/python" SSCCD_PAGES="$(PAGES)" \
	    $(BIN)/python -m pytest -v --durations=0 --durations-min=5 -m colab tests/colab
	$(COLAB)/bin/python -m pytest -q tests/networks/test_hub.py

test-install: $(READY) ## Test installing from a wheel and a git URL; needs a package index
	$(BIN)/python -m pytest -q -m install tests/book

clean: ## Delete everything built but _build/students, which may hold somebody's work
	rm -rf $(filter-out _build/students,$(wildcard _build/* _build/.[!.]*))

$(READY): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

$(COLAB)/.installed: tests/colab/pins.txt | $(READY)
	$(BIN)/uv venv --clear --seed --no-python-downloads --python "$(COLAB_BASE)" $(COLAB)
	$(BIN)/uv pip install --quiet --python $(COLAB) -r $<
	touch $@
