name: gpu-platform-typescript
description: Run `pulumi package add ../..`, then `pulumi up`. See docs/how-to/other-languages.md.
runtime: nodejs
