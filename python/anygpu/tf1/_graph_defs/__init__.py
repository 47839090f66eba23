"""Exports graphs as TensorFlow's GraphDef messages, and imports them."""
