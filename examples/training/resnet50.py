"""An ordinary training script for `triton-ext estimate`: torchvision's ResNet-50 at a batch of 64."""

import torch
import torchvision


def main() -> None:
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    compiled = torch.compile(model)
    for step in range(5):
        images, labels = torch.randn(64, 3, 224, 224), torch.randint(1000, (64,))
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(compiled(images.cuda()), labels.cuda())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
