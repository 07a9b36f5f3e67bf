"""The model file, its scaling and its TFLite graphs."""
