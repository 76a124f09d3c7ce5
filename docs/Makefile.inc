# The manual is installed with all that it links to, at the same relative places.
nobase_dist_doc_DATA = CHANGELOG.md LICENSE README.md docs/accelerators.md docs/api.md docs/architecture.md \
  docs/backends.md docs/chat.md docs/cli.md docs/development.md docs/environment.md docs/extending.md docs/formats.md \
  docs/gpu.md docs/install.md docs/onednn.md docs/onnx.md docs/onnxruntime.md docs/ops.md docs/performance.md \
  docs/python.md docs/pytorch.md examples/accelerator.c examples/chat.py examples/dense_relu.json \
  examples/embed_with_ray.py examples/generate.c examples/own_ops.c examples/ramp.comp examples/vulkan_interop.c \
  $(pkginclude_HEADERS)
nobase_nodist_doc_DATA = docs/reference.md
EXTRA_DIST += docs/reference.awk
CLEANFILES += docs/reference.md
docs/reference.md: docs/reference.awk $(filter %.h,$(pkginclude_HEADERS)) $(STABLE_SDK)
	$(AM_V_GEN)$(MKDIR_P) docs && $(AWK) -f $^ >$@.part && mv $@.part $@
