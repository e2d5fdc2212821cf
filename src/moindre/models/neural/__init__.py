"""`neuralnet`, `gradient_descent` and `perceptron`."""
