# What a test starts is that test's own business.
is_nested() {
  [ -n "$PYTEST_CURRENT_TEST$JEST_WORKER_ID$VITEST_WORKER_ID$NODE_TEST_CONTEXT$DEBUGLOOP_NODE_INSIDE$DEBUGLOOP_IN_TEST" ]
}
