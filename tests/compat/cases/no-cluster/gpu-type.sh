#!/bin/bash
# A GPU type given to --gpus is kept, as it is for --gres.
printf '#!/bin/bash\n#SBATCH --gpus=t4:2\ntrue\n' >job
assert_equal "$(muster submit --dry-run --json job | grep -o t4)" t4
