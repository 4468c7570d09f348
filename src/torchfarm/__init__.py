"""Which Python, torch, xformers and triton work together: matrix → locks → environments → results → site."""
