"""Times every primitive, method and command beside a peer or a baseline. docs/benchmarks.md has the method."""
