IFS=, read -r -a files <<<"$1"
for file in "${files[@]}"; do node "$file"; done
