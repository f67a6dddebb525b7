.PHONY: setup lock synth demo test soak bench lint format
BIN := .venv/bin
JS := clients/javascript
TS_EXAMPLE := examples/typescript
UV := $(or $(shell command -v uv),.uv/bin/uv)

setup: .venv/.installed node_modules/.package-lock.json ## Build .venv with the throttle-guard command, and fetch the CDK

.uv/bin/uv:
	python3 -m venv .uv && .uv/bin/pip install --quiet uv

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --locked --python python3
	@touch $@

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund --loglevel=error

%/node_modules/.package-lock.json: %/package.json %/package-lock.json
	cd $* && npm ci --no-audit --no-fund --loglevel=error

lock: | $(UV) ## After a change of dependencies: update uv.lock, and the pins that go into the functions' bundle
	$(UV) lock --python python3
	$(UV) export --quiet --frozen --no-dev --extra functions --no-emit-project --no-header --no-annotate \
		--output-file infra/throttle_guard_cdk/requirements.txt

synth: setup ## Write the stack to cdk.out, checked by cdk-nag
	npx --no-install cdk synth --quiet

demo: .venv/.installed ## Play several incidents through the real handlers, with no AWS account
	$(BIN)/throttle-guard demo

test: setup lint ## Lint, types, import rules, tests and synthesis
	cd $(JS) && npm test --silent
	$(BIN)/pytest -n auto --dist loadgroup

soak: setup ## The survey, drawn days, a rollback, thousands of seeded runs with faults, and a death at every call
	RUNS=$(or $(RUNS),2000) $(BIN)/pytest --quiet -rP tests/survey tests/days
	RUNS=1 $(BIN)/pytest --quiet tests/infra/test_deploy.py -k rolls_back
	RUNS=$(or $(RUNS),2000) $(BIN)/pytest -n auto --dist worksteal --quiet tests/faults

bench: setup ## Compare the guard with the alternatives, on the project's scenarios or on SCENARIOS=folder
	$(BIN)/python -m bench $(if $(SCENARIOS),"$(SCENARIOS)")

lint: .venv/.installed $(JS)/node_modules/.package-lock.json $(TS_EXAMPLE)/node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd $(JS) && npm run --silent lint
	cd $(TS_EXAMPLE) && npm run --silent lint

format: .venv/.installed $(JS)/node_modules/.package-lock.json
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format .
	cd $(JS) && npm run --silent format
