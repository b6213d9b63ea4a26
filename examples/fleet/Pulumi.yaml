name: fleet
description: Several clusters from one program
runtime: python
