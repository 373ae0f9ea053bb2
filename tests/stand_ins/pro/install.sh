# As in Pro's images, /app is at the base commit and its history goes on to the fix.
ln -sf python3 /usr/bin/python
mkdir /app && cd /app && git init -q
for commit in base fix; do
    cp -r "/stage/$commit/." . && git add . && git commit -qm $commit && git tag $commit
done
git checkout -q base
