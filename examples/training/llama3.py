"""An ordinary training script for `triton-ext estimate`: two layers of Llama-3-8B with its head."""

import torch
import transformers


def main() -> None:
    config = transformers.LlamaConfig(
        vocab_size=128_256,
        hidden_size=4096,
        intermediate_size=14_336,
        num_hidden_layers=2,
        num_attention_heads=32,
        num_key_value_heads=8,
        use_cache=False,
    )
    model = transformers.LlamaForCausalLM(config).to(torch.bfloat16).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True)
    compiled = torch.compile(model)
    for step in range(5):
        tokens = torch.randint(config.vocab_size, (2, 4096)).cuda()
        loss = compiled(input_ids=tokens, labels=tokens).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
