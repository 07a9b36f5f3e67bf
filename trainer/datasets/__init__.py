"""Public data sets: fetching their original files, and describing them in manifests."""
