"""CHGNet (Deng et al., 2023), by our own inference code on the weights in the chgnet package."""

from .potential import CHGNet

__all__ = ["CHGNet"]
