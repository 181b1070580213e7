# Each target does its own set-up. Where ROS is sourced it is used; elsewhere rclpy comes from PyPI.
# PYTHON=... names the interpreter of a new environment. Without it, tools/find_python.sh picks one.

# Libraries are installed without bytecode, which they then get as they are first used.
unexport PYTHONDONTWRITEBYTECODE

ifdef ROS_DISTRO
VENV := .venv-$(ROS_DISTRO)
VENV_OPTIONS := --system-site-packages
# The distribution's compiled modules are built for NumPy 1, and its launch_testing breaks on pytest 9.
PINS := "numpy<2"
$(VENV)/.extra-test: PINS += "pytest<9"
else
VENV := .venv
endif

BIN := $(VENV)/bin
DEFINITIONS := $(wildcard uav_domain_experts/messages/definitions/*/*/*)

.PHONY: demo test lint setup
.PRECIOUS: $(VENV)/.extra-%

demo: setup
	$(BIN)/python -m uav_domain_experts demo --out out/demo

test: $(VENV)/.extra-test $(VENV)/.ros $(VENV)/.px4-stand-in
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(PYTEST_OPTIONS)

lint: $(VENV)/.extra-test $(VENV)/.extra-lint $(VENV)/.ros
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(VENV)/.extra-report $(VENV)/.ros

$(BIN)/pip:
	@python=$$(bash tools/find_python.sh "$(PYTHON)") && echo "Making $(VENV) with $$python" && \
		"$$python" -m venv $(VENV_OPTIONS) $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

$(VENV)/.extra-%: export PYTHONWARNINGS := ignore:Editable installation
$(VENV)/.extra-%: setup.py requirements.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]" $(PINS)
	@$(BIN)/uav-experts --help >/dev/null
	@touch $@

$(VENV)/.ros: tools/install_ros.py tools/ros-requirements.txt $(DEFINITIONS) | $(BIN)/pip
ifdef ROS_DISTRO
	@$(BIN)/python -c "import rclpy, mavros_msgs.msg, vision_msgs.msg" || \
		{ echo "Run: sudo apt install ros-$(ROS_DISTRO)-mavros-msgs ros-$(ROS_DISTRO)-vision-msgs"; exit 1; }
else
	$(BIN)/python tools/install_ros.py
endif
	@touch $@

# Where ROS is sourced, the tests of PX4's own topics use the real px4_msgs, or are skipped.
$(VENV)/.px4-stand-in: $(VENV)/.ros $(wildcard test/support/px4_msgs/msg/*)
ifndef ROS_DISTRO
	$(BIN)/python tools/install_ros.py --px4-stand-in
endif
	@touch $@
