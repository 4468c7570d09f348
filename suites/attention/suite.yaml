title: anyattn's attention matches a float64 reference
