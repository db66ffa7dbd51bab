"""widrow beside its peers. See docs/performance.md."""
