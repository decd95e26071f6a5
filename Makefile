TASK ?= demo
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.installed

# Values reach the command through the environment, so spaces and quotes in them stay text.
export TASK DATA SYSTEMS PROFILE SEEDS FIRST_SEED AUDIO EVALUATIONS TRANSFER CONDITIONS CONDITION_CLIPS OUT ONLY RERUN TORCH_INDEX
option = $(if $(value $(1)),--$(2) "$$$(1)")

.PHONY: bench test lint quick golden speed install

bench: $(READY)
	@$(BIN)/speechtox bench "$$TASK" $(call option,DATA,data) $(call option,SYSTEMS,systems) \
		$(call option,PROFILE,profile) $(call option,SEEDS,seeds) $(call option,FIRST_SEED,first-seed) \
		$(call option,AUDIO,audio) $(call option,EVALUATIONS,evaluations) $(call option,OUT,out) \
		$(call option,TRANSFER,transfer) $(call option,CONDITIONS,conditions) \
		$(call option,CONDITION_CLIPS,condition-clips) $(if $(value RERUN),--rerun)

test: lint
	$(BIN)/pytest

quick: $(READY)
	HF_HUB_OFFLINE=1 $(BIN)/pytest -m "not slow"

golden: $(READY)
	SPEECHTOX_WRITE_GOLDEN=1 $(BIN)/pytest tests/golden

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

speed: $(READY)
	$(BIN)/pip install --quiet --editable ".[peers]"
	@$(BIN)/speechtox speed $(call option,DATA,data) $(call option,OUT,out) $(call option,ONLY,only)

install: $(READY)

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

$(READY): pyproject.toml .venv/pyvenv.cfg
	$(if $(value TORCH_INDEX),$(BIN)/pip install --quiet torch torchaudio --index-url "$$TORCH_INDEX")
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@
