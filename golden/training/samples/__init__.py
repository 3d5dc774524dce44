"""Training data: pictures on disk and arrays in an .npz, as one stream of samples."""
