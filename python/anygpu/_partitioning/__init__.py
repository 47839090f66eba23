"""Runs the symbolic graphs of Theano and TensorFlow 1.

A front end describes a graph as steps, and a Partitioner splits those into partitions. Most steps
are functions of arrays, and a partition of them is compiled to one plan for each set of shapes.
Arithmetic on shapes is constant-folded during tracing. Steps that only the host can run lie between
the compiled partitions.
"""
