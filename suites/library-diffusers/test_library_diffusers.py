import torch

from suitekit import assert_close, best_device, require
from suitekit.models import usual_dtype

PRELOAD = ("diffusers.pipelines.stable_diffusion.pipeline_stable_diffusion",)


def tiny_pipeline():
    from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel

    torch.manual_seed(0)
    unet = UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(32, 32),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=32,
        attention_head_dim=2,
    )
    vae = AutoencoderKL(block_out_channels=(32,), scaling_factor=1.0)
    scheduler = DDIMScheduler(clip_sample=False, steps_offset=1)
    absent = dict.fromkeys(["text_encoder", "tokenizer", "safety_checker", "feature_extractor"])
    return StableDiffusionPipeline(vae=vae, unet=unet, scheduler=scheduler, requires_safety_checker=False, **absent)


def image_on(device, dtype):
    pipeline = tiny_pipeline().to(device, dtype)
    prompt, latents = torch.randn(1, 7, 32).to(device, dtype), torch.randn(1, 4, 8, 8).to(device, dtype)
    options = {"num_inference_steps": 2, "guidance_scale": 2, "output_type": "pt"}
    return pipeline(prompt_embeds=prompt, negative_prompt_embeds=-prompt, latents=latents, **options).images


def test_stable_diffusion():
    require("diffusers", "transformers")
    assert_close(image_on(best_device(), usual_dtype()), image_on("cpu", torch.float64), usual_dtype())
