"""From a picture to its coins, with onnxruntime, OpenCV and NumPy alone."""
