"""What both jobs run on: ONNX graphs, recognisers, streams and the model folder."""
