"""Fitted models as C headers and ONNX graphs, and multilayer networks from ONNX.

The modules whose names start with onnx need that package.
"""
