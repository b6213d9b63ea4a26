# make up [STACK=prod] [CHARTS=DIR] [OPERATOR=DIR] [OFFLINE=1] [FAULT=kernel-headers]
# make test [CHARTS=DIR] [OPERATOR=DIR] [OFFLINE=1]
PYTHON ?= python3
# A fault needs the driver container, which the dev stack's mock GPUs lack.
STACK ?= $(if $(FAULT),prod,dev)

OLDEST ?= .venv/oldest-sdk
BIN := $(CURDIR)/.venv/bin
CHARTS_FLAG := $(if $(CHARTS),--charts "$(CHARTS)")
OFFLINE_FLAG := $(if $(filter-out 0,$(OFFLINE)),--offline)
PYTEST := PATH="$(BIN):$$PATH" CHARTS="$(CHARTS)" OPERATOR="$(OPERATOR)" .venv/bin/pytest -q --numprocesses 2 --dist loadgroup
# pip compiles an ordinary install but not an editable one, which would then be compiled again by every command.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: up down install charts test test-slow unit oldest-sdk lint bench generate picture

up: .venv/.sandbox
	@.venv/bin/gpu-sandbox deploy --stack "$(STACK)" $(CHARTS_FLAG) \
		$(OFFLINE_FLAG) $(if $(OPERATOR),--operator "$(OPERATOR)") $(if $(FAULT),--fault "$(FAULT)")

down: .venv/.sandbox
	@.venv/bin/gpu-sandbox down

install: .venv/.dev

charts: .venv/.sandbox
	@.venv/bin/gpu-sandbox charts

test: unit oldest-sdk
	scripts/test-tools.sh $(OFFLINE_FLAG)
	$(PYTEST) -m "not slow" tests/contract tests/e2e

test-slow: .venv/.dev
	scripts/test-tools.sh $(OFFLINE_FLAG)
	$(PYTEST) -m slow tests

unit: .venv/.dev
	$(PYTEST) -m "not slow" tests/unit tests/mocks examples

# .venv has the newest Pulumi SDK. This has the oldest that pyproject.toml allows.
oldest-sdk: $(OLDEST)/.installed
	$(OLDEST)/bin/pytest -q tests/mocks/test_sdk.py tests/mocks/test_outputs_as_settings.py tests/mocks/test_config_and_secrets.py

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/shellcheck .ci/run scripts/*.sh

bench: .venv/.dev
	.venv/bin/python -m benchmarks.install $(CHARTS_FLAG)
	.venv/bin/python -m benchmarks.doctor
	.venv/bin/python -m benchmarks.gate
	.venv/bin/python -m benchmarks.rollout

generate: .venv/.dev
	.venv/bin/python tools/platform_settings.py
	.venv/bin/python tools/findings.py
	.venv/bin/python tools/exports.py
	.venv/bin/python tools/package_schema.py
	.venv/bin/python tools/commands.py
	.venv/bin/gpu-platform schema > stack.schema.json
	.venv/bin/gpu-platform schema --markdown > docs/reference/config.md

picture: .venv/.dev
	PATH="$(BIN):$$PATH" .venv/bin/python tools/picture.py

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.sandbox .venv/.dev: .venv/.%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch .venv/.sandbox $@

$(OLDEST)/.installed: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install --quiet --disable-pip-version-check --editable . pytest \
		$$(sed -n 's/^ *"\(pulumi[a-z-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml)
	@touch $@
