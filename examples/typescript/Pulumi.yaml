name: gpu-platform-typescript
description: The platform from TypeScript. See docs/how-to/other-languages.md.
runtime: nodejs
