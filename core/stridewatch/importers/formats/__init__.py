"""A file a format. Each holds an `IMPORTER`, which `stridewatch.importers.registry` lists."""
