# Each target does its own set-up, outside the checkout: see docs/contributing.md.
WITHIN := scripts/within.sh
# Two test processes with one thread each get more done on two cores than one with two.
ONE_THREAD := OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 OMP_WAIT_POLICY=passive
WORKERS ?= 2
MINUTES ?= 20
SOURCE ?= street
REPORT ?= out/gpu-check.json

.NOTPARALLEL:
.PHONY: demo test lint test-core test-ros test-humble soak gpu-check

demo:
	@$(WITHIN) base focusgs demo

test: lint test-core test-ros

lint:
	$(WITHIN) test sh -c 'ruff check && ruff format --check && lint-imports --no-cache && mypy'

test-core:
	$(ONE_THREAD) $(WITHIN) test pytest --ignore test/ros --numprocesses $(WORKERS) --dist loadscope

# `focusgs setup` fetches the backbone first, since the tests have only loopback.
test-ros:
	$(WITHIN) test focusgs setup --device cpu
	$(ONE_THREAD) HF_HUB_OFFLINE=1 $(WITHIN) ros pytest test/ros

test-humble:
	$(ONE_THREAD) $(WITHIN) humble pytest test/geometry test/ingest test/bags/test_reading.py test/messages/test_payloads.py \
	  test/network/test_model.py test/network/test_checkpoint.py test/sources/test_clip.py

soak:
	$(WITHIN) test focusgs setup
	HF_HUB_OFFLINE=1 $(WITHIN) ros python test/soak.py --minutes $(MINUTES) --source "$(SOURCE)"

# With KIT, the machine's own Python and torch are used, and no network.
gpu-check:
	$(if $(KIT),python3,$(WITHIN) test python) scripts/gpu_check.py --report "$(REPORT)" $(if $(KIT),--kit "$(KIT)")
