"""The public functions. They import their heavy dependencies when called, so that `dmsel --help` is quick."""
