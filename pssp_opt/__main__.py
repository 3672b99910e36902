from pssp_opt.cli.main import main

main()
