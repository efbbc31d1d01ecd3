"""The grid runner, its results, and the experiments that run on it. Import each from its own module."""
