from torch import nn


class Gated(nn.Module):
    def __init__(self, shapes, width=8):
        super().__init__()
        self.text, self.gate = nn.Linear(shapes.text, width), nn.Linear(shapes.audio, width)
        self.head = nn.Linear(width, shapes.classes)

    def forward(self, batch):
        return self.head(self.text(batch.text.mean()) * self.gate(batch.audio.mean()).sigmoid())
