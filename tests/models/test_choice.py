"""Which files of a repository travel. The layouts are those of well-known models."""

import pytest

from bundler.components.models.choice import choose
from bundler.errors import UsageError

SENTENCE_MODEL = """
+config.json +modules.json +1_Pooling/config.json +vocab.txt +train_script.py +model.safetensors
+2_Dense/pytorch_model.bin
-pytorch_model.bin -tf_model.h5 -rust_model.ot -flax_model.msgpack -onnx/model.onnx -onnx/model_qint8_avx512.onnx
-openvino/openvino_model.bin -openvino/openvino_model.xml -coreml/m.mlpackage/Data/weights/weight.bin
"""
SHARDED = """
+config.json +tokenizer.model +original/params.json +training_args.bin
+model-00001-of-00002.safetensors +model-00002-of-00002.safetensors +model.safetensors.index.json
-pytorch_model-00001-of-00002.bin -pytorch_model-00002-of-00002.bin -pytorch_model.bin.index.json
-consolidated.safetensors -original/consolidated.00.pth -checkpoint-500/model.safetensors -optimizer.pt
"""
PIPELINE = """
+model_index.json +unet/config.json +unet/diffusion_pytorch_model.safetensors +text_encoder/model.safetensors
+vae/diffusion_pytorch_model.bin -vae/diffusion_pytorch_model.fp16.safetensors
-unet/diffusion_pytorch_model.bin -unet/diffusion_pytorch_model.fp16.safetensors
-unet/diffusion_pytorch_model.non_ema.safetensors -unet/diffusion_pytorch_model.safetensors.index.fp16.json
-unet/diffusion_pytorch_model.fp16-00001-of-00002.safetensors -text_encoder/pytorch_model.fp16.bin
-v1-5-pruned.safetensors -v1-5-pruned-emaonly.ckpt
"""
PICKLES_WITH_EXTRA_HEADS = "+config.json +pytorch_model.bin +colbert_linear.pt -onnx/model.onnx -onnx/model.onnx_data"
OPEN_CLIP = "+open_clip_model.safetensors +model.safetensors -open_clip_pytorch_model.bin -pytorch_model.bin"
SPEECH = "+model.safetensors +language_model/5gram.bin +sample.flac -pytorch_model.bin"
NO_USUAL_LAYOUT = "+params.json +consolidated.safetensors +encoder.ckpt +decoder.ckpt"
ONNX_ALONE = "+config.json +onnx/model.onnx +onnx/model.onnx_data -onnx/model_fp16.onnx -onnx/model_q4f16.onnx -a.gguf"
HALF_PRECISION_ALONE = "+model.fp16.safetensors -pytorch_model.fp16.bin"


def check(layout, include=(), exclude=()):
    """A + marks what should travel, and a - what should not."""
    words = layout.split()
    chosen = choose("acme/tiny", [word[1:] for word in words], include, exclude)
    assert chosen == [word[1:] for word in words if word[0] == "+"]


@pytest.mark.parametrize(
    "layout",
    [
        SENTENCE_MODEL,
        SHARDED,
        PIPELINE,
        PICKLES_WITH_EXTRA_HEADS,
        OPEN_CLIP,
        SPEECH,
        NO_USUAL_LAYOUT,
        ONNX_ALONE,
        HALF_PRECISION_ALONE,
    ],
)
def test_every_small_file_travels_with_one_copy_of_the_weights(layout):
    check(layout)


@pytest.mark.parametrize("pattern", ["onnx", "onnx/", "./onnx/*", "onnx\\*", "*.ONNX", "acme/tiny:*.onnx"])
def test_what_is_included_travels_beside_the_usual_weights(pattern):
    check("+config.json +model.safetensors +onnx/model.onnx -pytorch_model.bin", include=[pattern])


def test_a_pattern_for_another_model_does_not_apply():
    check("+model.safetensors -onnx/model.onnx", include=["acme/other:*.onnx"])


def test_the_next_format_takes_the_place_of_one_that_is_excluded():
    check("+config.json -model.safetensors +pytorch_model.bin -tf_model.h5", exclude=["*.safetensors"])


def test_an_index_leaves_with_its_excluded_shards():
    check("-model-1-of-1.safetensors -model.safetensors.index.json +pytorch_model.bin", exclude=["*.safetensors"])


def test_excluding_wins_over_including():
    check("+model.safetensors +a.onnx -b.onnx", include=["*.onnx"], exclude=["b.*"])


def test_an_included_shard_brings_the_rest_of_its_copy():
    layout = "+model.safetensors +pytorch_model-1-of-2.bin +pytorch_model-2-of-2.bin +pytorch_model.bin.index.json"
    check(layout, include=["*.bin"])


def test_the_user_must_choose_among_precisions_when_none_is_the_default():
    layout = "+README.md +tiny-Q4_K_M.gguf -tiny-Q8_0.gguf -tiny-IQ3_XS.gguf -tiny-f16.gguf"
    with pytest.raises(UsageError, match="f16, iq3_xs, q4_k_m and q8_0"):
        check(layout)
    check(layout, include=["*q4_k_m*"])
