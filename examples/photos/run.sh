#!/bin/sh
# Shrinks a folder of photos with ImageMagick, in the working folder. Run it twice: the second run has nothing to do.
set -e

if [ ! -d photos ]; then
  mkdir -p photos/summer
  convert -size 1600x1200 gradient:navy-orange 'photos/summer/at the lake.jpg'
  convert -size 1200x1600 gradient:green-white photos/garden.jpg
fi

idlegrid run --each 'photos/**/*.jpg' --output 'small/{dir}/{stem}.webp' -- convert {in} -resize 400x {out}
