PYTHON ?= python3
LOWEST_PYTHON ?= python3.10
BIN := .venv/bin
TESTS ?= --numprocesses 2 --dist loadfile
FETCH_PRIOR := from pol_stereo_ros.io.backbone import backbone_path; print('The prior is at', backbone_path())
TENSORRT_VERSIONS := 10.3.0 11.4.0.106
# The virtual environment brings its own ROS, which a sourced one must not shadow. `make gpu` runs in the caller's
# environment, where a Jetson's PyTorch often needs LD_LIBRARY_PATH.
ifneq ($(MAKECMDGOALS),gpu)
unexport PYTHONPATH AMENT_PREFIX_PATH ROS_DISTRO RMW_IMPLEMENTATION LD_LIBRARY_PATH
endif
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: demo test test-lowest test-kilted lint setup prior gpu

demo: prior
	$(BIN)/pol-stereo demo

test: lint prior $(TENSORRT_VERSIONS:%=.venv/tensorrt/%)
	OMP_NUM_THREADS=1 $(BIN)/pytest $(TESTS)

# The tests on other libraries, each in an environment of its own. TESTS chooses some, as pytest's arguments.
test-lowest test-kilted: test-%: .venv-%/installed
	.venv-$*/bin/python -c "$(FETCH_PRIOR)"
	OMP_NUM_THREADS=1 .venv-$*/bin/pytest $(TESTS)

# On a machine with an NVIDIA GPU, in an environment that has PyTorch for CUDA, pytest and, if wanted, TensorRT.
gpu:
	$(PYTHON) -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'PyTorch sees no NVIDIA GPU')"
	$(PYTHON) -m pytest -rs test/test_gpu.py test/test_reconstruction.py
	$(PYTHON) -m pol_stereo_ros bench --rounds 100

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/installed

# The first use would download it too, but then inside a node, while a test or the demo waits for that node.
prior: setup
	$(BIN)/python -c "$(FETCH_PRIOR)"

.venv/installed: setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt setuptools wheel
	$(BIN)/pip install --quiet -c constraints.txt --no-build-isolation -e '.[ros-wheels,bench,train,test,lint]'
	touch $@

# Each library at the lowest version that setup.py allows. PyPI has no alpha of PyTorch, so it gets that release.
.venv-lowest/installed: setup.py
	$(LOWEST_PYTHON) -m venv $(@D)
	grep -oP '"\K[\w-]+>=[\d.]+(?=["a;])' setup.py | sed 's/>=/==/' > $(@D)/lowest.txt
	$(@D)/bin/pip install --quiet -c $(@D)/lowest.txt -e '.[ros-wheels,train,test]'
	touch $@

.venv-kilted/installed: setup.py constraints.txt
	$(PYTHON) -m venv $(@D)
	grep -v '^ros-' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet -c $(@D)/constraints.txt -e '.[kilted-wheels,bench,train,test]'
	touch $@

# TensorRT's bindings without its libraries: the tests read the real names from them. They skip where no wheel fits.
.venv/tensorrt/%: | .venv/installed
	-$(BIN)/pip install --quiet --no-deps --target $@ tensorrt-cu12-bindings==$*
