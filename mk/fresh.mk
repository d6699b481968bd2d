# The minimal Debian trees of scripts/fresh/.

# Not in build/, which belongs to the user behind sudo.
FRESH = /var/cache/stacktap-fresh

.PHONY: test-fresh

test-fresh: ## follow the README in a fresh Debian 12 tree, and build in a Debian 13 one (as root)
	scripts/fresh/test.sh $(FRESH) 13
	scripts/fresh/test.sh $(FRESH) 12 $(PYTEST_FLAGS)
