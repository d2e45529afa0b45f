"""The forward pass as a graph, recorded by running it on stand-in arrays.

ONNX, C and fast acting all start from that graph, so none of them knows what a trunk is.
"""
