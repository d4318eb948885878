# Each target first sets up what it needs: system libraries, a virtual environment, packages.

# A version or the path of an interpreter. uv downloads a version that the machine lacks.
PYTHON ?= $(shell cat .python-version)
# pyenv's shims run only the selected version, so uv also searches pyenv's installations.
PYENV_PATH = $(shell printf ':%s' $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.*/bin))
UV = .venv-uv/bin/uv
CREATE_VENV = PATH="$$PATH$(PYENV_PATH)" $(UV) venv --quiet --clear --no-project
# Without bytecode, PYTHONDONTWRITEBYTECODE would make each process compile all that it imports.
INSTALL = $(UV) pip install --compile-bytecode --python $(@D)

VIEWER_LIBRARIES = fonts-dejavu-core libdbus-1-3 libegl-mesa0 libegl1 libfontconfig1 libgl1 \
	libgl1-mesa-dri libglib2.0-0 libglx-mesa0 libopengl0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 \
	libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-xinerama0 \
	libxkbcommon-x11-0
TEST_TOOLS = cmake g++ git libopenigtlink-dev xvfb

TEST_PACKAGES = -c constraints.txt hypothesis pytest pytest-timeout pytest-xdist
TRACKING_TESTS = $(addprefix Testing/,geometry recording tracker model navigation registration)
SLICER_5_10_TESTS = $(TRACKING_TESTS) Testing/anatomy/test_volume_file.py
PYTHON_3_15_TESTS = $(TRACKING_TESTS) $(addprefix Testing/,base anatomy simulation)
WITHOUT_SLICER = -p Testing.deselect_slicer_tests
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $1/bin/python -m pytest -q -n 2

# On Debian and Ubuntu, installs those of the named packages that are missing.
installed = $(shell dpkg-query -Wf '$${db:Status-Abbrev} $${Package} $${Provides}\n' | grep ^ii | tr , ' ')
missing = $(if $(shell command -v apt-get),$(filter-out $(installed),$1))
as_root = $(if $(filter 0,$(shell id -u)),,sudo)
apt_install = $(if $1,$(as_root) apt-get update -qq && $(as_root) env DEBIAN_FRONTEND=noninteractive \
	apt-get install -qq -y --no-install-recommends $1)
require = $(call apt_install,$(call missing,$1))

.PHONY: demo test lint bench test-slicer-5.10 test-python-3.15 test-install constraints \
	viewer-libraries test-tools

demo: .venv/has-viewer viewer-libraries
	.venv/bin/kstmixer demo $(ARGS)

test: .venv/has-everything viewer-libraries test-tools
	$(call PYTEST,.venv) $(ARGS)

lint: .venv/has-everything
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# ARGS names benchmarks or a group; ARGS=--help lists them.
bench: .venv/has-everything viewer-libraries
	.venv/bin/python -m Benchmarks $(ARGS)

# The tracking path and the volume readers, on the package versions that Slicer 5.10 bundles.
test-slicer-5.10: .venv-slicer-5.10/has-packages test-tools
	$(call PYTEST,.venv-slicer-5.10) $(WITHOUT_SLICER) $(SLICER_5_10_TESTS)

# The library without Slicer or TensorFlow, on the latest Python and the latest package releases.
test-python-3.15: .venv-python-3.15/has-packages test-tools
	$(call PYTEST,.venv-python-3.15) $(WITHOUT_SLICER) $(PYTHON_3_15_TESTS)

# Installs a wheel, and the last commit by its git URL, into new environments. It takes minutes.
test-install: .venv/has-everything viewer-libraries test-tools
	$(call PYTEST,.venv) Testing/extension/check_installs.py

# Updates every pin to the latest release that pyproject.toml allows.
constraints: .venv/pyvenv.cfg | $(UV)
	$(UV) pip compile --quiet --upgrade --all-extras --no-annotate --python .venv \
		--custom-compile-command 'make constraints' -o constraints.txt pyproject.toml

viewer-libraries:
	$(call require,$(VIEWER_LIBRARIES))

test-tools:
	$(call require,$(TEST_TOOLS))

# uv runs on any Python. Outside this directory, .python-version cannot select a missing one.
$(UV):
	$(if $(shell cd / && python3 -c 'import ensurepip' 2>&1),$(call require,python3-venv))
	cd / && python3 -m venv "$(CURDIR)/.venv-uv"
	.venv-uv/bin/pip install --quiet --disable-pip-version-check -c constraints.txt uv

# --seed adds pip, with which the panel installs optional packages.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(CREATE_VENV) --seed --python "$(PYTHON)" $(@D)

.venv/has-viewer: pyproject.toml constraints.txt .venv/pyvenv.cfg | $(UV)
	$(INSTALL) -c constraints.txt -e '.[viewer]'
	touch $@

.venv/has-everything: pyproject.toml constraints.txt .venv/pyvenv.cfg | $(UV)
	$(INSTALL) -c constraints.txt -e '.[viewer,train,camera,dev]'
	touch $@ .venv/has-viewer

.venv-slicer-5.10/has-packages: pyproject.toml constraints.txt | $(UV)
	$(CREATE_VENV) --python 3.12 $(@D)
	$(INSTALL) --resolution lowest-direct -r pyproject.toml
	$(INSTALL) $(TEST_PACKAGES)
	touch $@

.venv-python-3.15/has-packages: pyproject.toml constraints.txt | $(UV)
	$(CREATE_VENV) --python 3.15 $(@D)
	$(INSTALL) -e .
	$(INSTALL) $(TEST_PACKAGES)
	touch $@
