"""What `memwarden demo` shows. Every line of it comes from the real pipeline."""
