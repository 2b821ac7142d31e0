"""Full-size training scripts that know nothing of the plugin. They need transformers and torchvision."""
