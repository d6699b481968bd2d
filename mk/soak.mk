# The soak of tests/soak/. mk/fuzz.mk has another default for SECONDS.

.PHONY: soak

soak: SECONDS = 1800
soak: $(BUILD)/stacktap library ## run the agent under churn for 30 minutes, or SECONDS (as root)
	STACKTAP=$(abspath $<) $(PYTHON) -B tests/soak/run.py $(SECONDS)
