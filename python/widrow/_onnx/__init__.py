"""Fitted models as ONNX graphs. Importing this needs the onnx package."""

from .models import export

__all__ = ["export"]
