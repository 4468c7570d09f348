title: A float32 mask gives wrong numbers with a half-precision query in cuDNN
source: https://github.com/pytorch/pytorch/issues/191612
kind: usage
silent: true
packages: [torch]
signatures: 'differs from the float64 reference by'
cause: >-
  On an H100, scaled_dot_product_attention may choose its cuDNN kernel. That kernel accepts a float32 mask beside a
  half-precision query but does not apply it correctly, and nothing is raised.
remedy: Cast an additive mask to the query's dtype, or use anyattn.scaled_dot_product_attention, which always does.
