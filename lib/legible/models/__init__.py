"""Loading, training and running models; the judges."""

import os

# transformers would download compiled kernels from the hub and run them. This also stops it where TRL, PEFT
# or a notebook loads the model.
os.environ["USE_HUB_KERNELS"] = "0"
# Its loading threads have heaps of their own, which would keep a gigabyte after the weights are packed.
os.environ.setdefault("HF_DEACTIVATE_ASYNC_LOAD", "1")
# oneDNN keeps a kernel for each shape of input, and with its 1,024 memory would grow by 60 MB an article.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "256")
