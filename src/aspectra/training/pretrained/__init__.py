"""The pretrained models that label text during training: their files, their execution and their cached outputs."""
