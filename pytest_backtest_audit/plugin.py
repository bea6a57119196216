"""pytest hooks. Nothing of weight is imported unless an audit is asked for."""
